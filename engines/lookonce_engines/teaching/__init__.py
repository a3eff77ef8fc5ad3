"""Labels pictures with a strong, slow model, called the teacher, so that a fast model can be trained on them."""
