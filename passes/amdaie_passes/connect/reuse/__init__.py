"""The parts of the three ways past two input channels: combine, send_packets and reprogram."""
