"""Tables larger than memory: `SqlRelation` draws samples, and counts by SQL on all the rows."""
