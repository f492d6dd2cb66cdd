"""Reads recorded traffic (HAR, mitmproxy flows) into captures like the live proxy's."""
