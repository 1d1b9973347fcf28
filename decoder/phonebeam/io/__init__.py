"""Readers and writers. The names here are the file handling that front ends share with the library."""

from phonebeam.io.files import asset_path, check_replaceable, read_lines, replacing_folder, text_files, user_path

__all__ = ["asset_path", "check_replaceable", "read_lines", "replacing_folder", "text_files", "user_path"]
