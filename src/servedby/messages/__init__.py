"""Every sentence about a finding, a round or a verdict, in each language.

The TOML files are the catalogue: for each code, a Jinja template in English and one in Chinese.
"""

from servedby.messages.catalogue import WordedError, say, term, vocabulary

__all__ = ["WordedError", "say", "term", "vocabulary"]
