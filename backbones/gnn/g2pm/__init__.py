"""G2PM's encoder, a transformer over random walks that passes no messages."""
