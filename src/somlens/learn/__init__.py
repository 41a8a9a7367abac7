"""The mathematics, written once against `Rows`."""
