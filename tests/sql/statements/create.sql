-- A table is described as ClickHouse describes it, however it was written.
create table plain (id bigint, name varchar(10), score double null) engine MergeTree() order by id;
DESCRIBE TABLE plain FORMAT TabSeparatedWithNames;

CREATE TABLE whole (
    at DateTime('Europe/Berlin') COMMENT 'it''s local',
    `user id` UInt32,
    kind String DEFAULT 'view',
    day DEFAULT toDate(at),
    twice UInt64 DEFAULT `user id` * 2 + 1
)
ENGINE = MergeTree
PARTITION BY toYYYYMM(at)
ORDER BY (kind, `user id`, toHour(at))
PRIMARY KEY (kind, `user id`)
SETTINGS min_bytes_for_wide_part = 0, index_granularity = 64
COMMENT 'events';
DESC whole;

CREATE TABLE keyed (a UInt8, b String) ENGINE = MergeTree PRIMARY KEY a;
CREATE TABLE unsorted (a UInt8) ENGINE = MergeTree ORDER BY tuple();
CREATE TABLE no_engine (a UInt8) ORDER BY a;
CREATE TABLE no_key (a UInt8) ENGINE = MergeTree;
SELECT name, engine, partition_key, sorting_key, primary_key, comment FROM system.tables WHERE database = 'test';

-- A name is only text.
CREATE TABLE `../a b.c` (`x.y` UInt8, `é` String) ENGINE = MergeTree ORDER BY `x.y`;
INSERT INTO `../a b.c` VALUES (1, 'a');
SELECT * FROM `../a b.c` FORMAT TabSeparatedWithNames;
SHOW TABLES;

-- IF NOT EXISTS leaves the table as it is.
INSERT INTO keyed VALUES (1, 'kept');
CREATE TABLE keyed (other Int8) ENGINE = MergeTree ORDER BY other;
CREATE TABLE IF NOT EXISTS keyed (other Int8) ENGINE = MergeTree ORDER BY other;
SELECT * FROM keyed;
