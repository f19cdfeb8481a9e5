"""A manifest drafted from class folders, COCO, YOLO or DICOM headers, for its user to complete."""
