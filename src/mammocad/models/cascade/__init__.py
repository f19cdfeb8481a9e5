"""The superpixel SVM cascade for masses."""
