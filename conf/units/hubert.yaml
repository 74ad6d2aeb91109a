# Layer 6 of HuBERT base in 100 clusters, as published. Indic targets get a multilingual one.
{}
