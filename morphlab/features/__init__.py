"""What is measured in an image: the view, edges, densities and the GVF field."""
