"""What the image says about the object: appearance, edges, texture and the predicted ROI."""
