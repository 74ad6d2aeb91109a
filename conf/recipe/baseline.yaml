# @package _global_
# S2UT as Lee et al. (2022) published it. These are the dataclasses' defaults;
# s2ut/training/config.py marks where the schedule leaves the published one for 40 hours.
{}
