"""Wire formats: bytes in, exchange out. Dialects also build the requests of our probes.

A capture is decompressed (`encodings`), cut into JSON events (`framing`), and folded into a
reply by one dialect. `reading` runs those steps; `registry` lists the dialects.
"""
