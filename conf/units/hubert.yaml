# Layer 6 of HuBERT base, as published. Indic targets get a multilingual one.
{}
