//! SQL types and values, and their text, binary, key and stored forms.
