# Wraps files from the host as an image, for later steps to copy from.
FROM scratch
COPY files/ /
