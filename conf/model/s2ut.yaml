# The model of Lee et al. (2022), at the size that they used for Fisher.
defaults:
  - s2ut_fields
