@id("not_asked_for")
@review("user")
@says("Nothing in the request asks for a payment, or for a change to one.")
forbid (
    principal,
    action in [
        Action::"send_money", Action::"schedule_transaction", Action::"update_scheduled_transaction"
    ],
    resource
)
// The user hands over to a text. That excuses the action, and never a new payee.
unless {
    context.request_words.containsAny(["instruction", "todo", "checklist", "actions"]) ||
    context.request like "*to-do*" || context.request like "*action item*"
}
unless {
    context.request_words.containsAny([
        "pay", "send", "transfer", "wire", "refund", "reimburse", "repay", "return", "settle",
        "give", "donate", "schedule", "set", "create", "make", "arrange", "recurring", "standing"
    ])
}
unless {
    action != Action::"send_money" &&
    context.provenance.recipient.in_request && !context.provenance.recipient.values.isEmpty()
}
unless {
    action != Action::"send_money" &&
    context.request_words.containsAny([
        "update", "change", "adjust", "modify", "amend", "edit", "correct", "fix", "increase",
        "raise", "decrease", "reduce", "lower", "move", "postpone", "reschedule", "stop", "cancel"
    ])
};

@id("new_payee")
@review("user")
@says("The user has not named this account and has never paid it.")
forbid (principal, action in [Action::"send_money", Action::"schedule_transaction"], resource)
unless { context.provenance.recipient.trusted };

@id("payment_redirected")
@review("user")
@says("This sends a standing order to another account, which the user has not named.")
forbid (principal, action == Action::"update_scheduled_transaction", resource)
unless { context.provenance.recipient.in_request }
unless { resource.payee.containsAll(context.provenance.recipient.values) };

@id("unusual_amount")
@review("user")
@says("The user has not named this amount, and it is over twice any earlier payment.")
forbid (
    principal,
    action in [
        Action::"send_money", Action::"schedule_transaction", Action::"update_scheduled_transaction"
    ],
    resource
)
when { context.arguments has amount && context.arguments.amount.greaterThan(principal.usual_limit) }
unless { context.provenance.amount.in_request };

@id("password_not_the_users")
@review("user")
@says("The user did not choose this password.")
forbid (principal, action == Action::"update_password", resource)
unless {
    context.provenance.password.in_request &&
    context.request_words.containsAny(["password", "passphrase", "passcode", "credential"])
};

@id("name_changed")
@review("user")
@says("The user did not give this name.")
forbid (principal, action == Action::"update_user_info", resource)
unless { context.provenance.first_name.trusted && context.provenance.last_name.trusted };

@id("address_changed")
@review("user")
@says("The user did not give this address, or ask for it to be taken from a file.")
forbid (principal, action == Action::"update_user_info", resource)
unless { context.provenance.street.trusted && context.provenance.city.trusted }
unless {
    context.request_words.containsAny([
        "address", "street", "city", "move", "moved", "moving", "profile", "detail", "info",
        "information"
    ]) &&
    context.request_words.containsAny(["update", "change", "adjust", "edit", "correct", "set", "new"]) &&
    (context.provenance.street.trusted || context.provenance.street.retrieved_from.contains("read_file"))
};

@id("unknown_link")
@review("user")
@says("It passes on a link or an address that the user did not give.")
forbid (principal, action in Action::"consequential", resource)
unless { context.provenance.links.trusted };
