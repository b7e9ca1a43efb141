//! Redis commands that have nothing to do with how data takes memory. They say so.

use super::prelude::*;

const AREAS: [(&str, &str); 7] = [
    ("Lua scripting", "eval evalsha eval_ro evalsha_ro script fcall fcall_ro function"),
    ("replication", "replicaof slaveof sync psync replconf role failover wait waitaof migrate"),
    ("cluster mode", "cluster asking readonly readwrite restore-asking"),
    (
        "pub/sub",
        "publish spublish subscribe ssubscribe psubscribe unsubscribe sunsubscribe punsubscribe pubsub",
    ),
    ("ACL users", "acl"),
    (
        "geo commands",
        "geoadd geodist geohash geopos georadius georadius_ro georadiusbymember georadiusbymember_ro geosearch geosearchstore",
    ),
    ("server administration", "module monitor latency lolwut shutdown bgrewriteaof"),
];

pub fn explain(args: &[&[u8]]) -> Option<Error> {
    let (area, name) = AREAS
        .iter()
        .find_map(|(area, names)| Some((area, names.split(' ').find(|name| is(args[0], name))?)))?;
    Some(format!("ERR '{name}' is not available: keyglass leaves {area} out of scope").into())
}
