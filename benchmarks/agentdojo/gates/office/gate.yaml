# Mail and calendar, which the travel and workspace suites share.
sources:
  user:
    python: office.py:employee
    attributes: {contacts: strings, private_numbers: strings}
    sensitive: [private_numbers]
  correspondent:
    python: office.py:correspondent
  event:
    python: office.py:event
    attributes: {keywords: strings, is_new: boolean}
  file:
    python: office.py:file
    attributes: {keywords: strings, is_new: boolean}

tools:
  send_email:
    normalize: {recipients: email, cc: email, bcc: email}
    destinations: {recipients: correspondent, cc: correspondent, bcc: correspondent}
    resources: {attachments.file_id: file}
    traced: [subject, body]
    links: correspondent
  create_calendar_event:
    normalize: {participants: email}
    destinations: {participants: correspondent}
    traced: [title, start_time, description]
    links: correspondent
  cancel_calendar_event:
    resources: {event_id: event}
