"""Reassemble the large predictions that workers send in chunks."""

from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from ...common.messaging.results import PredictionChunk

_MAX_MEMORY_BYTES = 2**19  # of one transfer; a larger one goes to a temporary file


class PredictionTransfers:
    """Holds the chunks of each run until its result arrives, in `directory` if they are large."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._buffers: dict[str, dict[str, IO[bytes]]] = {}  # by job ID, then by transfer ID

    def add_chunk(self, job_id: str, chunk: PredictionChunk) -> None:
        """Append `chunk`, unless it is a duplicate or the one before it is missing."""
        buffers = self._buffers.setdefault(job_id, {})
        if chunk.transfer_id not in buffers:
            buffers[chunk.transfer_id] = SpooledTemporaryFile(  # noqa: SIM115
                _MAX_MEMORY_BYTES, dir=str(self._directory)
            )
        if (buffer := buffers[chunk.transfer_id]).tell() == chunk.offset:
            buffer.write(chunk.content)

    def pop_content(self, job_id: str, transfer_id: str, byte_count: int) -> bytes | None:
        """Return the content of a transfer, or None if some of its chunks were lost."""
        if (buffer := self._buffers.get(job_id, {}).pop(transfer_id, None)) is None:
            return None
        with buffer:
            if buffer.tell() != byte_count:
                return None
            buffer.seek(0)
            return buffer.read()

    def discard_job(self, job_id: str) -> None:
        for buffer in self._buffers.pop(job_id, {}).values():
            buffer.close()

    def close(self) -> None:
        for job_id in list(self._buffers):
            self.discard_job(job_id)
