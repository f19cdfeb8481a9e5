"""A pretrained, fully convolutional detector of masses, calcification clusters and cancer."""
