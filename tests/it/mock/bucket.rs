//! A stand-in for one bucket of Cloud Storage's XML API: put, get, and a listing in pages.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufReader, Write};
use std::net::TcpListener;

use percent_encoding::percent_decode_str;

use super::read_request;

const PAGE: usize = 3;

fn listing(files: &BTreeMap<String, Vec<u8>>, query: &str) -> Vec<u8> {
    let query: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).collect();
    assert_eq!(query["list-type"], "2");
    let after = query.get("continuation-token").map_or("", |it| it);
    let mut found =
        files.iter().filter(|it| it.0.starts_with(&*query["prefix"]) && **it.0 > *after);
    let page: Vec<_> = found.by_ref().take(PAGE).collect();
    let mut xml = String::from("<ListBucketResult>");
    if found.next().is_some() {
        xml += &format!("<NextContinuationToken>{}</NextContinuationToken>", page[PAGE - 1].0);
    }
    for (name, bytes) in page {
        xml += &format!("<Contents><Key>{name}</Key><Size>{}</Size>", bytes.len());
        xml += "<LastModified>2026-01-01T00:00:00.000Z</LastModified></Contents>";
    }
    (xml + "</ListBucketResult>").into_bytes()
}

/// Gives its URL.
pub fn bucket(name: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut files = BTreeMap::new();
        for mut stream in listener.incoming().flatten() {
            let Some((line, _, body)) = read_request(&mut BufReader::new(&stream)) else {
                continue;
            };
            let target = line.split(' ').nth(1).unwrap().strip_prefix(&format!("/{name}")).unwrap();
            let key = percent_decode_str(target.trim_start_matches('/')).decode_utf8().unwrap();
            let reply = match target.split_once('?') {
                Some((_, query)) => Some(listing(&files, query)),
                None if line.starts_with("PUT") => {
                    files.insert(key.into(), body).or(Some(Vec::new())).map(|_| Vec::new())
                }
                None => files.get(&*key).cloned(),
            };
            let (status, body) = reply.map_or(("404 Not Found", Vec::new()), |it| ("200 OK", it));
            let head = format!(
                "HTTP/1.1 {status}\r\nContent-Length: {}\r\nETag: \"{}\"\r\n\
                 Last-Modified: Thu, 01 Jan 2026 00:00:00 GMT\r\nConnection: close\r\n\r\n",
                body.len(),
                blake3::hash(&body)
            );
            stream.write_all(&[head.into_bytes(), body].concat()).ok();
        }
    });
    url
}
