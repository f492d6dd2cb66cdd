"""Reads prompts and answers as text, and reduces them to categories and features."""
