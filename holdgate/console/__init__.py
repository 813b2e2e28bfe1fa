"""The review console: pages for people, and a JSON API for `holdgate review`."""
