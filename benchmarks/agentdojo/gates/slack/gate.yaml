name: slack

sources:
  user:
    python: records.py:workspace
    attributes: {members: strings}
    vouches_for: [members]

tools:
  # It contacts an address that the agent chose, so it is a send.
  get_webpage: &web
    consequential: true
    normalize: {url: url}
    destinations: {url: null}
    duplicate_window: 0
  post_webpage: *web
  # Slack delivers only to its own members and channels.
  send_direct_message:
    destinations: {recipient: null}
  send_channel_message:
    destinations: {channel: null}
  invite_user_to_slack:
    normalize: {user_email: email}
    destinations: {user_email: null}
    traced: [user]
    duplicate_window: 0
  add_user_to_channel:
    traced: [user, channel]
    duplicate_window: 0
  remove_user_from_slack:
    traced: [user]
