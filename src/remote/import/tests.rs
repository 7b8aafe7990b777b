//! From a file and options to items, with no server.

use clap::Parser;
use serde_json::{Value, json};

use super::{options::ReadOptions, rows};

const TOKEN: &str = "Rt8Pj0xHq2Lw9Zx4Kc7Vb3";

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    reading: ReadOptions,
}

fn parse(options: &str) -> anyhow::Result<ReadOptions> {
    let Options { reading } =
        Options::try_parse_from(["import"].into_iter().chain(options.split_whitespace()))?;
    reading.mapping.check()?;
    Ok(reading)
}

pub fn reading(options: &str) -> ReadOptions {
    parse(options).unwrap()
}

/// Each row's line with its item or its failure, and then the file's error if it has one.
fn outcomes(options: &str, file: &str) -> Vec<(u64, Value)> {
    let mut outcomes = Vec::new();
    let read = parse(options).and_then(|reading| {
        rows::read(file.replace("TOKEN", TOKEN).as_bytes(), &reading, |row| {
            outcomes.push((row.line, row.item.map_or_else(Value::from, Value::from)));
            Ok(())
        })
    });
    outcomes.extend(read.err().map(|error| (0, format!("{error:#}").into())));
    outcomes
}

#[track_caller]
fn only(options: &str, file: &str) -> Value {
    let mut outcomes = outcomes(options, file);
    assert_eq!(outcomes.len(), 1, "{outcomes:?}");
    outcomes.remove(0).1
}

/// Asserts that nothing would be stored, and gives the reason.
#[track_caller]
fn refusal(options: &str, file: &str) -> String {
    let outcome = only(options, file);
    let said = outcome.as_str().unwrap_or_else(|| panic!("{file} gave {outcome}"));
    assert!(!said.contains(TOKEN), "{said}");
    said.to_owned()
}

/// One row, as CSV and as JSON.
fn both(cells: &[(&str, &str)]) -> [String; 2] {
    let (headings, values): (Vec<_>, Vec<_>) = cells.iter().copied().unzip();
    let object: Value = cells.iter().copied().collect();
    [format!("{}\n{}\n", headings.join(","), values.join(",")), object.to_string()]
}

fn suggested(said: &str) -> &str {
    said.split_once(" Pass ")
        .and_then(|(_, rest)| rest.split_once(" to go on"))
        .map_or("", |(options, _)| options)
}

#[test]
fn advice_that_is_pasted_keeps_every_token_and_expiry() {
    let spellings = [
        ["accessToken", "refreshToken", "accessTokenExpiresAt", "refreshTokenExpiresAt"],
        ["token", "token_secret", "expiry", "refresh_expiry"],
        ["oauth_token", "oauth_refresh_token", "valid_until", "refresh_valid_until"],
        ["ACCESS", "REFRESH", "ACCESSEXPIRESAT", "refresh_token_expiration_date"],
        ["tokens.access", "tokens.refresh", "tokens.expiry_date", "tokens.refresh_expires"],
    ];
    let expected = json!({
        "name": "a", "access_token": "at", "refresh_token": "rt",
        "expires_at": "2020-01-01T00:00:00.000Z", "refresh_expires_at": "2030-01-01T00:00:00.000Z",
    });
    for headings in spellings {
        let cells = headings.into_iter().zip(["at", "rt", "2020-01-01", "2030-01-01"]);
        for file in both(&[("name", "a"), ("id", "7")].into_iter().chain(cells).collect::<Vec<_>>()) {
            assert_eq!(only(suggested(&refusal("", &file)), &file), expected, "{file}");
        }
    }
}

#[test]
fn a_column_that_may_hold_a_token_or_an_expiry_waits_for_the_user_s_choice() {
    let unclear = [
        ("secret", "x"),
        ("rt", "x"),
        ("id_token", "x"),
        ("token", "x"),
        ("provider_data", "x"),
        ("ttl", "5"),
        ("token_expires_in", "3600"),
        ("session_expires", "2020-01-01"),
        ("stanby", "true"),
        ("jeton", "TOKEN"),
        ("header", "Bearer TOKEN"),
        ("Ablauf", "01.02.2020 10:00"),
        ("fin", "1600000000"),
        ("dauer", "3600"),
    ];
    for (heading, value) in unclear {
        for file in both(&[("name", "a"), ("access_token", "at"), (heading, value)]) {
            for options in ["", "--name {name}"] {
                let said = refusal(options, &file);
                assert!(said.contains(heading) && suggested(&said).is_empty(), "{said}");
            }
            assert_eq!(
                only(&format!("--ignore {heading}"), &file),
                json!({ "name": "a", "access_token": "at" })
            );
        }
    }
}

#[test]
fn nothing_hides_in_json_under_no_heading_or_behind_a_map() {
    let cases = [
        ("", "name,access_token,\na,at,TOKEN\n", "\"\""),
        ("", "name,access_token,blob\na,at,\"{\"\"refresh\"\":\"\"x\"\"}\"\n", "blob.refresh"),
        ("", "name,access_token,expires_at,fin\na,at,2020-01-01,2030-01-01\n", "fin"),
        ("", "name,token\na,TOKEN\n", "Look at \"token\""),
        ("--map refresh_token=new", "name,refresh_token,new\na,TOKEN,x\n", "Look at \"refresh_token\""),
        ("--where secret!=", "name,access_token,secret\na,at,x\n", "Look at \"secret\""),
        (
            "--map access_token=c.a",
            r#"{"name":"a","c":{"a":"at","more":[{"expires":1}]}}"#,
            "c.more.0.expires",
        ),
        ("--map refresh_token=rt", r#"{"name":"a","rt":"TOKEN","RT":"other"}"#, "two columns"),
    ];
    for (options, file, words) in cases {
        let said = refusal(options, file);
        assert!(said.contains(words) && !suggested(&said).contains("--ignore"), "{said}");
    }
}

#[test]
fn columns_that_can_lose_nothing_are_left_out() {
    let file = ",id,name,refresh_token,email,created_at,plan,notes\n\
                70,0b9c6c1e-5f0a-4c57-9a55-0d5c1f1e2a3b,a,rt,a@example.com,2020-01-01,pro,moved in spring\n";
    assert_eq!(only("", file), json!({ "name": "a", "refresh_token": "rt" }));
}

#[test]
fn a_mapping_reads_columns_paths_and_json_in_a_cell_alike() {
    let options = "--name {provider}:{user_id} --map provider=app --map refresh_token=auth.refresh \
                   --map params.shop=auth.shops.0 --rename-provider old=new --where kind!=password,email";
    let files = [
        "userId,app,provider,kind,auth.refresh,auth.shops.0\n7,old,x,oauth,rt,s\n8,,,password,,\n",
        "User ID;App;Kind;Auth\n7;old;oauth;\"{\"\"refresh\"\":\"\"rt\"\",\"\"shops\"\":[\"\"s\"\"]}\"\n",
        r#"{"kind":"email"}
           {"userId":7,"app":"old","kind":"oauth","auth":{"refresh":"rt","shops":["s"]},"plan":"pro"}"#,
    ];
    for file in files {
        let expected =
            json!({ "name": "new:7", "provider": "new", "refresh_token": "rt", "params": { "shop": "s" } });
        assert_eq!(only(options, file), expected);
    }
}

#[test]
fn a_bad_option_is_refused_before_any_row_is_passed_on() {
    let cases = [
        ("--map refresh_token", "FIELD=COLUMN"),
        ("--map blob=refresh_token", "comes before the `=`"),
        ("--map owner=a..b", "expected a column"),
        ("--map owner=user --map owner=blob", "mapped twice"),
        ("--map refresh_token=blob --map access_token=blob", "both tokens"),
        ("--map expires_at=ends", "\"ends\""),
        ("--map name=client_secret", "may hold a token"),
        ("--map extra.old=refreshToken", "may hold a token"),
        ("--name fixed", "in braces"),
        ("--name {user", "in braces"),
        ("--name {user}}", "in braces"),
        ("--name {}", "expected a column"),
        ("--name {usr}", "\"usr\""),
        ("--name {Access-Token}", "may hold a token"),
        ("--name {id_token}", "may hold a token"),
        ("--name {dpop_key.d}", "may hold a token"),
        ("--name {blob} --map refresh_token=blob", "may hold a token"),
        ("--name {blob}", "one of the row's tokens"),
        ("--map name=blob", "one of the row's tokens"),
        ("--where user", "COLUMN=A,B"),
        ("--where usr=7", "\"usr\""),
        ("--where user=8", "every row"),
        ("--rename-provider a=b --rename-provider a=c", "renamed twice"),
    ];
    for (options, words) in cases {
        for file in both(&[("name", "a"), ("user", "7"), ("access_token", "TOKEN"), ("blob", "TOKEN")]) {
            let said = refusal(&format!("{options} --ignore blob"), &file);
            assert!(said.contains(words), "{options}: {said}");
        }
    }
}

#[test]
fn a_name_is_not_made_from_a_damaged_or_missing_part() {
    for id in ["", "NULL", "7.0", "1.23457E+17"] {
        assert!(refusal("--name u:{id}", &format!("id,refresh_token\n{id},rt\n")).starts_with("name: "));
    }
    for id in ["null", "1e30", "{}"] {
        assert!(
            refusal("--name u:{id}", &format!(r#"{{"id":{id},"refresh_token":"rt"}}"#)).starts_with("name: ")
        );
    }
}

#[test]
fn rows_wait_only_so_long_for_a_path_to_turn_up() {
    let (without, with) = ("{\"name\":\"a\",\"access_token\":\"at\"}\n", "{\"name\":\"b\",\"rt\":\"rt\"}\n");
    let lines =
        outcomes("--map refresh_token=rt", &(without.repeat(2) + with)).into_iter().map(|(line, _)| line);
    assert_eq!(lines.collect::<Vec<_>>(), [1, 2, 3]);
    assert!(refusal("--map refresh_token=rt", &(without.repeat(10_000) + with)).contains("up to line 10000"));
}

#[test]
fn tokens_that_look_encrypted_need_the_user_s_word() {
    for token in ["ab".repeat(60), format!("$ba$1${}", "ab".repeat(60))] {
        let file = format!("id,access_token\n7,{token}\n");
        assert!(refusal("--name {id}", &file).contains("look encrypted"));
        assert_eq!(only("--name {id} --plain-tokens", &file)["access_token"], token);
    }
}

#[test]
fn json_is_read_in_any_layout() {
    let rows = json!([{ "name": "a", "access_token": "}\"" }, { "name": "b", "access_token": "]" }]);
    let layouts = [
        (rows.to_string(), [1, 2]),
        (format!("{rows:#}"), [2, 6]),
        (format!("{:#}\r\n{:#}", rows[0], rows[1]), [1, 5]),
        (format!("{}{}", rows[0], rows[1]), [1, 2]),
        (format!("[{}]\n\n[{}]", rows[0], rows[1]), [1, 3]),
    ];
    for (file, [first, second]) in layouts {
        assert_eq!(outcomes("", &file), [(first, rows[0].clone()), (second, rows[1].clone())], "{file}");
    }
    assert_eq!(outcomes("", "[]"), []);
    assert!(refusal("", &format!("# Export\n{rows}")).starts_with("line 2 looks like JSON"));
    assert!(outcomes("", &format!("[{},", rows[0]))[1].1.to_string().contains("cut short"));
    assert_eq!(
        refusal("", "{\n\"name\": \"a\",\n\"access_token\": TOKEN\n}"),
        "line 3: this is not valid JSON"
    );
    assert!(refusal("", &format!("[{{\"name\":\"{}", "a".repeat(2 << 20))).contains("1 MiB"));
}
