"""What else is known of an image, such as age, site and machine. Reports make subgroups of these."""
