# light_small, trained for as long as a vocabulary of a hundred words needs.
defaults:
  - light_small
lr_decay_every: 100
max_updates: 1000
validate_every: 100
