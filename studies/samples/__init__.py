"""Sample sets: uploading, describing and downloading them."""
