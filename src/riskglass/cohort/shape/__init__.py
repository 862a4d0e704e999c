"""From the files of a study to one row for each patient, before any column is typed."""
