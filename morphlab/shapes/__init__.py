"""Seeds, regions, contours, distance maps, free-form deformation and meshes."""
