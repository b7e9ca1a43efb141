//! Takes out of a reply what two real servers would not agree on either: the order of a table,
//! random picks, and the time.

use keyglass::resp::Frame;

use crate::support::Words;

fn masked() -> Frame {
    Frame::Status(b"(varies)".to_vec())
}

fn items_mut(frame: &mut Frame) -> &mut [Frame] {
    match frame {
        Frame::Array(items) | Frame::Set(items) | Frame::Map(items) => items,
        _ => &mut [],
    }
}

/// Keeps only the shape.
fn mask_all(frame: &mut Frame) {
    match frame {
        Frame::Bulk(_) | Frame::Double(_) | Frame::Int(0..) => *frame = masked(),
        _ => items_mut(frame).iter_mut().for_each(mask_all),
    }
}

fn sort(frame: &mut Frame, stride: usize) {
    let mut groups: Vec<_> = items_mut(frame).chunks(stride).map(<[Frame]>::to_vec).collect();
    groups.sort();
    items_mut(frame).clone_from_slice(&groups.concat());
}

fn mask_times(frame: &mut Frame) {
    let mut is_time = false;
    for item in items_mut(frame) {
        if matches!(item, Frame::Int(int) if (is_time && *int >= 0) || (1 << 40..1 << 42).contains(int))
        {
            *item = masked();
        }
        is_time = matches!(item.as_bytes(), Some(b"idle" | b"inactive"));
        mask_times(item);
    }
}

/// Redis's digits for a score are not always the shortest, so long ones compare by value.
fn by_value(frame: &mut Frame) {
    if let Frame::Bulk(text) | Frame::Double(text) = frame
        && let Some(score) = std::str::from_utf8(text)
            .ok()
            .filter(|text| text.len() >= 16)
            .and_then(|text| text.parse::<f64>().ok())
    {
        *text = format!("{score:e}").into_bytes();
    }
    items_mut(frame).iter_mut().for_each(by_value);
}

/// `before` is the reply to the command before.
fn normalise(args: &Words, frame: &mut Frame, before: Option<&Frame>) {
    let has = |word: &str| args.iter().any(|arg| arg == word.as_bytes());
    if args[0].starts_with(b"Z") || args[0].starts_with(b"BZ") {
        by_value(frame);
    }
    match (&args[0][..], args.get(1).map_or(&b""[..], Vec::as_slice)) {
        (b"SMEMBERS" | b"SINTER" | b"SUNION" | b"SDIFF" | b"HKEYS" | b"HVALS" | b"KEYS", _) => {
            sort(frame, 1)
        }
        (b"HGETALL", _) => sort(frame, 2),
        (
            b"SPOP" | b"SRANDMEMBER" | b"HRANDFIELD" | b"ZRANDMEMBER" | b"RANDOMKEY" | b"HELLO",
            _,
        )
        | (b"OBJECT", b"IDLETIME") => mask_all(frame),
        (b"SORT" | b"SORT_RO", _)
            if has("BY")
                && (has("ALPHA")
                    || !args.iter().any(|arg| arg.contains(&b'*'))
                    || has("nosort")
                    || has("#")) =>
        {
            items_mut(frame).fill(masked());
        }
        (b"SCAN" | b"SSCAN" | b"HSCAN" | b"ZSCAN", _) if !matches!(frame, Frame::Error(_)) => {
            *frame = masked()
        }
        (
            b"TTL" | b"PTTL" | b"EXPIRETIME" | b"PEXPIRETIME" | b"HTTL" | b"HPTTL" | b"HEXPIRETIME"
            | b"HPEXPIRETIME",
            _,
        ) => mask_all(frame),
        (b"XINFO", _) => mask_times(frame),
        (b"XPENDING", _) if args.len() > 3 => {
            items_mut(frame).iter_mut().for_each(|pending| items_mut(pending)[2] = masked())
        }
        // Strings, intsets, packed sorted sets and lists have one saved form.
        (b"DUMP", _)
            if let Frame::Bulk(payload) = frame
                && ![0, 11, 17, 18].contains(&payload[0]) =>
        {
            payload.truncate(1)
        }
        (b"MEMORY", _)
            if matches!(
                before.and_then(Frame::as_bytes),
                Some(
                    b"int"
                        | b"embstr"
                        | b"raw"
                        | b"listpack"
                        | b"intset"
                        | b"quicklist"
                        | b"stream"
                )
            ) => {}
        (b"MEMORY", _) => mask_all(frame),
        _ => {}
    }
}

/// `commands` start outside a transaction.
pub fn normalise_all(commands: &[Words], replies: &mut [Frame]) {
    let mut queued = Vec::new();
    for (index, args) in commands.iter().enumerate() {
        let is_probe = |index: usize| {
            index > 0
                && commands[index - 1].get(2) == commands[index].get(2)
                && commands[index - 1][0] == b"OBJECT"
        };
        let before = is_probe(index).then(|| replies[index - 1].clone());
        match (&args[0][..], &mut replies[index]) {
            (b"MULTI", Frame::Status(_)) => queued.clear(),
            (_, Frame::Status(text)) if text == b"QUEUED" => queued.push(index),
            (b"EXEC", Frame::Array(inner)) => {
                for (place, index) in queued.iter().enumerate().take(inner.len()) {
                    let before = (place > 0 && is_probe(*index)).then(|| inner[place - 1].clone());
                    normalise(&commands[*index], &mut inner[place], before.as_ref());
                }
            }
            (_, frame) => normalise(args, frame, before.as_ref()),
        }
    }
}
