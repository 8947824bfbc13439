"""Reading tables as people save them, writing outputs whole, and the model file."""
