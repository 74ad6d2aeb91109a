# Tables or paired folders under corpus.root.
{}
