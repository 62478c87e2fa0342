"""What classifiers share: reading rows and labels, the moments of classes, and their scores."""
