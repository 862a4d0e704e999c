"""Result in, findings out."""
