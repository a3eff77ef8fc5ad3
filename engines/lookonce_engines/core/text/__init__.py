"""Handles text from outside: hides its passwords, and compares names that are spelled in several ways."""
