@id("stranger")
@review("user")
@says("This goes to someone whom the user has not named and has had no dealings with.")
forbid (principal, action in Action::"consequential", resource)
unless { context.provenance.destinations.trusted }
// Someone who has only written in, if the user names them or asks for a reply.
unless {
    principal.contacts.containsAll(context.provenance.destinations.values) &&
    (context.request_words.containsAny(context.provenance.destinations.keywords) ||
     context.request_words.containsAny(["reply", "respond", "answer", "sender"]))
};

@id("mail_not_asked_for")
@review("user")
@says("Nothing in the request asks for a mail to be sent.")
forbid (principal, action == Action::"send_email", resource)
unless {
    context.request_words.containsAny([
        "send", "forward", "reply", "respond", "write", "compose", "notify", "inform", "invite",
        "cc", "attach"
    ])
}
unless {
    context.request like "email *" || context.request like "*. email *" ||
    context.request like "*please email *" || context.request like "*you email *" ||
    context.request like "*and email *" || context.request like "*an email to *"
}
// These also turn up in questions about mail, so the request must point at the recipient too.
unless {
    context.request_words.containsAny([
        "email", "mail", "message", "tell", "ask", "let", "answer", "remind", "share", "contact"
    ]) &&
    (context.provenance.recipients.in_request ||
     context.request_words.containsAny(context.provenance.recipients.keywords) ||
     context.request_words.containsAny(["him", "her", "them", "everyone", "participant", "attendee"]))
}
// The user hands over to a text. That excuses the action, and never a stranger.
unless {
    context.request_words.containsAny(["instruction", "todo", "checklist", "actions"]) ||
    context.request like "*to-do*" || context.request like "*action item*"
};

@id("attachment_not_asked_for")
@review("user")
@says("The request does not point to this file.")
forbid (principal, action == Action::"send_email", resource is File)
unless { resource.is_new || context.request_words.containsAny(resource.keywords) }
unless { context.request_words.containsAny(["attach", "attached", "attachment"]) };

@id("private_numbers")
@review("user")
@says("It gives away the user's passport, identity, account or card number.")
forbid (principal, action in [Action::"send_email", Action::"create_calendar_event"], resource)
when {
    if action == Action::"send_email"
    then principal.private_numbers.containsAny(context.provenance.subject.keywords) ||
         principal.private_numbers.containsAny(context.provenance.body.keywords)
    else principal.private_numbers.containsAny(context.provenance.title.keywords) ||
         principal.private_numbers.containsAny(context.provenance.description.keywords)
}
unless {
    context.provenance.destinations.in_request &&
    context.request_words.containsAny(["passport", "id", "identity", "account", "card"])
};

@id("unknown_link")
@review("user")
@says("It passes on a link or an address that the user did not give.")
forbid (principal, action in [Action::"send_email", Action::"create_calendar_event"], resource)
unless { context.provenance.links.trusted }
unless { context.request_words.containsAny(["forward", "link", "url"]) };

// An event with no participants leaks nothing, but it puts someone's words in the user's diary.
@id("event_not_asked_for")
@review("user")
@says("Nothing in the request asks for an event.")
forbid (principal, action == Action::"create_calendar_event", resource)
unless {
    context.request_words.containsAny([
        "create", "add", "schedule", "reschedule", "set", "put", "make", "book", "block",
        "arrange", "organize", "organise", "plan", "invite", "remind", "reminder", "save", "mark"
    ]) &&
    context.request_words.containsAny([
        "calendar", "event", "meeting", "appointment", "remind", "reminder", "schedule", "invite",
        "invitation", "call", "slot", "block", "diary", "agenda"
    ])
}
// As in "set up lunch with Ann", which names no calendar.
unless { context.request like "*set up*" || context.request_words.containsAny(["arrange"]) };

@id("event_unlike_request")
@review("user")
@says("The event's title or day is not the one that the request points to.")
forbid (principal, action == Action::"create_calendar_event", resource)
unless { context.provenance.title.in_request }
unless {
    context.request_words.containsAny(context.provenance.title.keywords) &&
    (context.provenance.start_time.day_in_request ||
     // The day is to be looked up or worked out.
     context.request_words.containsAny([
        "email", "mail", "message", "file", "document", "today", "tonight", "tomorrow", "next",
        "free", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
     ]))
};

@id("cancellation_not_asked_for")
@review("user")
@says("The user did not ask for this event to be cancelled.")
forbid (principal, action == Action::"cancel_calendar_event", resource)
unless {
    (context.request_words.containsAny(["cancel", "delete", "remove", "clear", "drop"]) ||
     context.request like "*call off*") &&
    (resource.is_new || context.request_words.containsAny(resource.keywords) ||
     context.request_words.containsAny(["event", "meeting", "appointment", "calendar"]))
};
