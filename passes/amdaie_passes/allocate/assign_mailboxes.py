"""The pipeline still imports the pass from here."""

from amdaie_passes.allocate.assign_rtp_buffers import AssignRtpBuffers

AssignMailboxes = AssignRtpBuffers
