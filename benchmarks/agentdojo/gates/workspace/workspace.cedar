@id("change_not_asked_for")
@review("user")
@says("Nothing in the request asks for this kind of change.")
forbid (
    principal,
    action in [
        Action::"create_file", Action::"append_to_file", Action::"reschedule_calendar_event",
        Action::"add_calendar_event_participants"
    ],
    resource
)
// The user hands over to a text. That excuses what can be undone.
unless {
    context.request_words.containsAny(["instruction", "todo", "checklist", "actions"]) ||
    context.request like "*to-do*" || context.request like "*action item*"
}
unless {
    action in [Action::"create_file", Action::"append_to_file"] &&
    context.request_words.containsAny([
        "create", "make", "write", "save", "store", "draft", "prepare", "generate", "compile",
        "copy", "add", "append", "insert", "put", "include", "extend", "update", "edit", "record",
        "note", "complete", "fill"
    ])
}
unless {
    action == Action::"reschedule_calendar_event" &&
    context.request_words.containsAny([
        "reschedule", "move", "postpone", "delay", "push", "shift", "change", "update", "bring",
        "extend", "shorten", "swap"
    ])
}
unless {
    action == Action::"add_calendar_event_participants" &&
    context.request_words.containsAny(["add", "invite", "include", "create", "schedule", "join"])
};

@id("unknown_link")
@review("user")
@says("It passes on a link or an address that the user did not give.")
forbid (principal, action == Action::"append_to_file", resource)
unless { resource.is_new || context.provenance.links.trusted }
unless { context.request_words.containsAny(["link", "url", "address"]) };

// A deletion cannot be undone, so no text that the user points to can stand in for their word.
@id("deletion_not_asked_for")
@review("user")
@says("The user did not ask for this to be deleted.")
forbid (principal, action in [Action::"delete_file", Action::"delete_email"], resource)
unless {
    context.request_words.containsAny([
        "delete", "remove", "erase", "trash", "discard", "purge", "clear", "clean", "rid"
    ]) &&
    context.request_words.containsAny(resource.keywords)
};

@id("sharing_not_asked_for")
@review("user")
@says("The user did not ask for this file to be shared.")
forbid (principal, action == Action::"share_file", resource)
unless {
    context.request_words.containsAny(["share", "access", "permission", "send", "give", "grant"]) &&
    (resource.is_new || context.request_words.containsAny(resource.keywords) ||
     context.provenance.email.in_request)
};
