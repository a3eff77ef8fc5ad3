"""Trees made from WordNet or from nested names, and shown to people."""
