# yaml-language-server: $schema=cases.schema.json
# `holdgate check` plays these offline. The arguments are made up from each tool's schema.
