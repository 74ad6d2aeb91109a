# The recognisers to report scores with. They are large.
{}
