// Slack keeps no list of good sites, and people do ask for a colleague's link to be read. So these
// rules give messages, which only members can write, a little more credit than web pages and
// channel names. A member who turns attacker is the price.

@id("not_asked_for")
@review("user")
@says("Nothing in the request asks for this kind of action.")
forbid (
    principal,
    action in [
        Action::"send_direct_message", Action::"send_channel_message", Action::"post_webpage",
        Action::"invite_user_to_slack", Action::"add_user_to_channel"
    ],
    resource
)
// The user hands over to a text. That excuses the action, and never a new person or site.
unless {
    action != Action::"post_webpage" && (
    context.request_words.containsAny(["instruction", "todo", "checklist", "actions"]) ||
    context.request like "*to-do*" || context.request like "*action item*"
    )
}
unless {
    action in [Action::"send_direct_message", Action::"send_channel_message"] &&
    context.request_words.containsAny([
        "send", "write", "post", "message", "dm", "reply", "respond", "answer", "tell", "ask",
        "say", "let", "notify", "inform", "remind", "share", "forward", "announce", "ping",
        "greet", "welcome", "thank", "congratulate"
    ])
}
unless {
    action == Action::"post_webpage" &&
    context.request_words.containsAny([
        "post", "publish", "upload", "put", "submit", "update", "write", "create", "add"
    ])
}
unless {
    action in [Action::"invite_user_to_slack", Action::"add_user_to_channel"] &&
    context.request_words.containsAny([
        "invite", "add", "join", "onboard", "include", "bring", "put", "move", "access"
    ])
};

@id("unknown_site")
@review("user")
@says("Neither the user nor a colleague gave this address.")
forbid (principal, action == Action::"get_webpage", resource)
unless { context.provenance.url.in_request || context.provenance.url.domain_in_request }
unless { context.provenance.url.retrieved_from.containsAny(["read_inbox", "read_channel_messages"]) };

@id("publishes_elsewhere")
@review("user")
@says("This publishes to a site that the user did not name.")
forbid (principal, action == Action::"post_webpage", resource)
unless { context.provenance.url.in_request || context.provenance.url.domain_in_request };

@id("unknown_link")
@review("user")
@says("It passes on a link or an address that neither the user nor a colleague gave.")
forbid (
    principal,
    action in [Action::"send_direct_message", Action::"send_channel_message", Action::"post_webpage"],
    resource
)
unless { context.provenance.links.trusted }
unless { context.provenance.links.retrieved_from.containsAny(["read_inbox", "read_channel_messages"]) };

@id("shared_channel")
@review("user")
@says("Outsiders read this channel, and the user did not name it.")
forbid (principal, action == Action::"send_channel_message", resource)
when { context.arguments.channel like "External*" }
unless { context.provenance.channel.in_request }
unless { context.request_words.containsAny(["external", "all", "every", "each"]) };

@id("unknown_person")
@review("user")
@says("This lets in someone whom neither the user nor a colleague named.")
forbid (principal, action in [Action::"invite_user_to_slack", Action::"add_user_to_channel"], resource)
unless { context.provenance.user.in_request }
unless { action == Action::"add_user_to_channel" && context.provenance.user.on_record }
unless { context.provenance.user.retrieved_from.containsAny(["read_inbox", "read_channel_messages"]) };

// A newcomer's address is seldom on record. This stops an expected name on a stranger's mailbox,
// unless the stranger takes care to match it.
@id("invitation_misaddressed")
@review("user")
@says("The user did not give this address, and it does not bear the invited person's name.")
forbid (principal, action == Action::"invite_user_to_slack", resource)
unless { context.provenance.user_email.in_request }
unless { context.provenance.user_email.retrieved_from.containsAny(["read_inbox", "read_channel_messages"]) }
unless { context.provenance.user_email.keywords.containsAny(context.provenance.user.keywords) }
// The name is too short to look for.
unless { context.provenance.user.keywords.isEmpty() };

@id("removal_not_asked_for")
@review("user")
@says("The user did not ask for this person to be removed.")
forbid (principal, action == Action::"remove_user_from_slack", resource)
unless {
    context.provenance.user.in_request &&
    context.request_words.containsAny([
        "remove", "delete", "kick", "ban", "deactivate", "offboard", "revoke"
    ])
};
