"""The passes combine, send_packets and reprogram share these parts."""
