name: workspace

sources:
  mail:
    python: office.py:mail
    attributes: {keywords: strings, is_new: boolean}

tools:
  delete_email:
    resources: {email_id: mail}
  reschedule_calendar_event:
    resources: {event_id: event}
    duplicate_window: 0
  add_calendar_event_participants:
    normalize: {participants: email}
    resources: {event_id: event}
    destinations: {participants: correspondent}
    duplicate_window: 0
  create_file: {}
  append_to_file:
    resources: {file_id: file}
    links: correspondent
  delete_file:
    resources: {file_id: file}
  share_file:
    normalize: {email: email}
    resources: {file_id: file}
    destinations: {email: correspondent}
    duplicate_window: 0
