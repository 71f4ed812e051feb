"""`recsys`, with parts so small that a small log has several."""

from recsys_core.data import arranging

EVENTS_PER_PART = 12_000

if __name__ == "__main__":
    from flows.cli import main

    arranging.EVENTS_PER_PART = EVENTS_PER_PART
    main()
