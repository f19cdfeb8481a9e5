"""File formats: DICOM, common picture formats, and DDSM's LJPEG."""
