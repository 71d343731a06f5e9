"""Stage `aie`: lower to a placed and routed `aie.device`."""
