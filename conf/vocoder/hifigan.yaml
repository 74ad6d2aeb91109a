# The unit HiFi-GAN of Polyak et al. (2021), at full size.
{}
