"""The numbered schema. Step i takes a project file from version i to i + 1; released steps never change."""

import json

from safetensors.numpy import save

from core.analysis.suspect_table import SuspectTable
from core.analysis.suspects import Kind, Suspect

APPLICATION_ID = 0x53574950  # "SWIP"

STEPS = [
    """
    CREATE TABLE revision (number INTEGER NOT NULL);  -- one row; rises with every change to the labels
    INSERT INTO revision VALUES (0);

    CREATE TABLE sources (path TEXT PRIMARY KEY);  -- label files that were imported
    CREATE TABLE problems (
        file TEXT NOT NULL, message TEXT NOT NULL, place TEXT NOT NULL, UNIQUE (file, message, place)
    );

    -- AUTOINCREMENT never reuses an id, so undo and old runs cannot mistake one row for another.
    -- source_id has no type, so that it keeps numbers and text apart.
    CREATE TABLE classes (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, source_id);
    CREATE TABLE images (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        path TEXT NOT NULL UNIQUE,  -- relative for files inside the project
        name TEXT NOT NULL,
        width INTEGER NOT NULL,
        height INTEGER NOT NULL,
        split TEXT NOT NULL CHECK (split IN ('train', 'val', 'test')),
        held_out INTEGER NOT NULL DEFAULT 0,  -- moved from train because the dataset had no validation split
        status TEXT NOT NULL CHECK (status IN ('unlabelled', 'labelled', 'verified')),
        group_key TEXT,
        fingerprint BLOB NOT NULL,
        source_id,
        extra TEXT  -- JSON
    );
    CREATE TABLE objects (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        image_id INTEGER NOT NULL REFERENCES images,
        class_id INTEGER NOT NULL REFERENCES classes,
        x0 REAL NOT NULL, y0 REAL NOT NULL, x1 REAL NOT NULL, y1 REAL NOT NULL,
        state TEXT NOT NULL DEFAULT 'unreviewed' CHECK (state IN ('unreviewed', 'verified', 'flagged')),
        crowd INTEGER NOT NULL DEFAULT 0,
        source_id,
        extra TEXT  -- JSON
    );
    CREATE INDEX objects_by_image ON objects (image_id);
    CREATE INDEX flagged_objects ON objects (id) WHERE state = 'flagged';
    CREATE TABLE dismissals (  -- places where a person said that no label is missing
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        image_id INTEGER NOT NULL REFERENCES images,
        x0 REAL NOT NULL, y0 REAL NOT NULL, x1 REAL NOT NULL, y1 REAL NOT NULL
    );
    CREATE INDEX dismissals_by_image ON dismissals (image_id);

    CREATE TABLE edits (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        title TEXT NOT NULL,
        image_id INTEGER,
        made_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
        undone INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE changes (
        id INTEGER PRIMARY KEY,
        edit_id INTEGER NOT NULL REFERENCES edits ON DELETE CASCADE,
        table_name TEXT NOT NULL,
        row_id INTEGER NOT NULL,
        before TEXT,  -- JSON; NULL for a row that was added
        after TEXT  -- JSON; NULL for a row that was deleted
    );
    CREATE INDEX changes_by_edit ON changes (edit_id);

    CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        started_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
        revision INTEGER NOT NULL,
        settings TEXT NOT NULL,  -- JSON
        model TEXT NOT NULL,  -- JSON: all that is needed to rebuild the network
        picks TEXT NOT NULL DEFAULT '[]',  -- JSON
        finished INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE snapshots (run_id INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, arrays BLOB NOT NULL);
    CREATE TABLE rounds (
        run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        number INTEGER NOT NULL,
        summary TEXT NOT NULL,  -- JSON
        arrays BLOB NOT NULL,  -- safetensors: a weight and found-or-missed for each row of the snapshot
        PRIMARY KEY (run_id, number)
    );
    CREATE TABLE predictions (
        run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        round INTEGER NOT NULL,
        image_id INTEGER NOT NULL,
        detections BLOB NOT NULL,  -- little-endian float32 rows: x0, y0, x1, y1, class id, score
        PRIMARY KEY (run_id, round, image_id)
    );
    CREATE TABLE suspects (
        run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        rank INTEGER NOT NULL,
        suspect TEXT NOT NULL,  -- JSON
        PRIMARY KEY (run_id, rank)
    );
    """,
    """
    -- Another detector's predictions are stored as a run of one round, with its name here.
    ALTER TABLE runs ADD COLUMN imported TEXT;
    UPDATE runs SET model = json_set(model, '$.profile', 'fast', '$.detector', 'swipenet');
    """,
    """
    ALTER TABLE classes ADD COLUMN colour TEXT;
    ALTER TABLE classes ADD COLUMN merged_into INTEGER;
    ALTER TABLE images ADD COLUMN note TEXT;
    ALTER TABLE objects ADD COLUMN note TEXT;
    CREATE INDEX noted_images ON images (id) WHERE note NOTNULL;
    CREATE INDEX noted_objects ON objects (id) WHERE note NOTNULL;
    CREATE INDEX changes_to_images ON changes (row_id) WHERE table_name = 'images';
    CREATE INDEX undone_edits ON edits (id) WHERE undone;

    -- The revision at which each image, or anything on it, was last edited. Lists catch up from here.
    CREATE TABLE touched (image_id INTEGER PRIMARY KEY, revision INTEGER NOT NULL);
    CREATE INDEX touched_by_revision ON touched (revision);
    INSERT INTO touched SELECT DISTINCT image_id, number FROM edits, revision;

    -- A run's large values, under 'snapshot/', 'round N/' and 'suspects N/'. Each is safetensors, cut into pieces.
    CREATE TABLE pieces (
        run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        name TEXT NOT NULL,
        start INTEGER NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (run_id, name, start)
    );
    ALTER TABLE runs ADD COLUMN name TEXT;
    ALTER TABLE runs ADD COLUMN chosen TEXT;  -- JSON: an ensemble that a person has put in place of the picks
    ALTER TABLE runs ADD COLUMN suspects_round INTEGER NOT NULL DEFAULT 0;
    INSERT INTO pieces SELECT run_id, 'snapshot/', 0, arrays FROM snapshots;
    INSERT INTO pieces SELECT run_id, 'round ' || number || '/', 0, arrays FROM rounds;
    INSERT INTO pieces SELECT run_id, 'suspects 0/', 0, suspect_table(json_group_array(json(suspect)))
        FROM (SELECT * FROM suspects ORDER BY run_id, rank) GROUP BY run_id;
    DROP TABLE snapshots;
    DROP TABLE suspects;
    ALTER TABLE rounds DROP COLUMN arrays;
    """,
    """
    CREATE TABLE home (path TEXT);  -- one row: where the project was when it was last opened
    INSERT INTO home VALUES (NULL);
    ALTER TABLE images ADD COLUMN mark BLOB;  -- of the file's bytes. The fingerprint may be empty until it is needed.
    -- From here on, a class whose merged_into is 0 has been dropped.
    """,
]


def suspect_table(listed: str) -> bytes:
    """For the third step."""
    suspects = [Suspect(**fields | {"kind": Kind(fields["kind"])}) for fields in json.loads(listed)]
    return save(SuspectTable.of(suspects).arrays())
