use sandbox::fuzz;

use super::*;
use crate::remote::import::{tests::reading, time::TimeOptions};

/// It has `own` in it, as a real token may, and so looks a little like the heading `owner`.
const TOKEN: &str = "Rt8Pj0ownHq2Lw9Zx4Kc7Vb3";

/// All that is said against a file.
fn complaints(file: &[u8], reading: &ReadOptions) -> String {
    let (mut said, mut last_line) = (String::new(), 0);
    let outcome = read(file, reading, |Row { line, item }| {
        assert!(line > last_line, "line {line} came after line {last_line}");
        last_line = line;
        said.extend(item.err());
        Ok(())
    });
    said + &outcome.err().map(|error| format!("{error:#}")).unwrap_or_default()
}

#[test]
fn no_complaint_quotes_a_token() {
    let files = [
        "name,refresh_token,expires_at,scopes,standby\nann,TOKEN,2027-01-31 12:00,\"a,b\",yes\n",
        "\u{feff}Users\r\nName;Access Token;expires_in;params.shop\r\nann;TOKEN;3600;x\r\nbo;TOKEN;;NULL\r\n",
        "name\trefresh_token\textra\nann\tTOKEN\t\"{\"\"a\"\":1}\"\n",
        "{\"name\":\"ann\",\"refresh_token\":\"TOKEN\",\"params\":{\"a\":\"b\"},\"expires_at\":1900000000}\n",
        "[\n  {\n    \"name\": \"ann\",\n    \"access_token\": \"TOKEN\"\n  }\n]\n",
    ]
    .map(|file| file.replace("TOKEN", TOKEN));
    for file in &files {
        assert_eq!(complaints(file.as_bytes(), &ReadOptions::default()), "");
    }
    fuzz(&files, |file| {
        let said = complaints(file, &ReadOptions::default());
        assert!(!said.contains(TOKEN), "{said}");
    });
}

#[test]
fn no_complaint_about_a_mapped_file_quotes_a_token() {
    let reading = reading("--name u:{user.id} --map refresh_token=auth.refresh --where kind!=password");
    let files = [
        "user.id,kind,auth.refresh\n7,oauth,TOKEN\n",
        "user.id,kind,auth\n7,oauth,\"{\"\"refresh\"\":\"\"TOKEN\"\"}\"\n",
        r#"[{"user":{"id":7},"kind":"oauth","auth":{"refresh":"TOKEN"}},{"kind":"password"}]"#,
    ]
    .map(|file| file.replace("TOKEN", TOKEN));
    for file in &files {
        assert_eq!(complaints(file.as_bytes(), &reading), "");
    }
    fuzz(&files, |file| {
        let said = complaints(file, &reading);
        assert!(!said.contains(TOKEN), "{said}");
    });
}

#[test]
fn a_header_that_runs_into_the_first_row_is_not_quoted() {
    let said = complaints(
        format!("name,refresh_token,oauth2_token_kind,ann,{TOKEN}\n").as_bytes(),
        &ReadOptions::default(),
    );
    assert!(said.starts_with("line 1: \"oauth2_token_kind\", \"…\": no such field"), "{said}");
}

#[test]
fn a_time_that_is_accepted_reads_back_the_same() {
    let times = [
        "2027-01-31T12:00:00.250Z",
        "31/01/27 1:05 PM +02:00",
        "Sunday, January 31, 2027 12:00:00 UTC",
        "31-Jan-2027",
        "1900000000.5",
    ];
    let calendar = TimeOptions::default();
    fuzz(&times, |text| {
        if let Ok(time) = calendar.read(&String::from_utf8_lossy(text)) {
            assert_eq!(calendar.read(&time.to_string()), Ok(time));
        }
    });
}
