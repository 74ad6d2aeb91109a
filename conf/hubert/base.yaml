# HuBERT base, pretrained in two rounds.
{}
