"""The layouts in which operators meet a password, and random passwords to put into them."""

import base64
import json
import random
import shlex
import string
from urllib.parse import quote

HERE = "¤"  # where the password stands
ALPHABETS = [
    string.ascii_lowercase,
    string.ascii_letters + string.digits,
    string.ascii_letters + string.digits + "+/",
    string.ascii_letters + string.digits + "!@#$%^&*-_=+",
    string.ascii_letters + string.digits + string.punctuation,
]
PART_CHARS = 5  # so many characters of a password in a row count as a leak


def passwords(count, seed):
    chance = random.Random(seed)
    return [
        "".join(chance.choices(ALPHABETS[n % len(ALPHABETS)], k=chance.randint(8, 24))) for n in range(count)
    ]


def parts(password):
    return {password[at : at + PART_CHARS] for at in range(len(password) - PART_CHARS + 1)}


def as_is(password):
    return password


def in_json(password):
    return json.dumps(password)[1:-1]


def in_json_twice(password):
    return in_json(in_json(password))


def doubled(password):
    return password.replace("'", "''")


def in_shell(password):
    return shlex.quote(f" {password}")[2:-1]


def in_python(password):
    return repr(f'"{password}')[2:-1]


def in_url(password):
    return quote(password, safe="")


def in_base64(password):
    return base64.b64encode(password.encode()).decode()


# Each layout, and how a password is written in it.
LAYOUTS = {
    "env": ("HOST=db\nDB_PASSWORD=¤\nPORT=4000", as_is),
    "env, short name": ("DB_PASS=¤\nDB_USER=app", as_is),
    "export": ("export API_TOKEN='¤' && ./run", in_shell),
    "env before a command": ("PGPASSWORD=¤ psql -h db", as_is),
    "docker's Env": ('"Env": ["A=1", "MYSQL_ROOT_PASSWORD=¤", "B=2"]', in_json),
    "ini": ("[client]\npassword = ¤\nuser = app", as_is),
    "properties": ("spring.datasource.password=¤\nserver.port=80", as_is),
    "TOML": ('[db]\npassword = "¤" # rotated\nport = 4000', in_json),
    "YAML": ("db:\n  password: ¤\n  port: 4000", as_is),
    "YAML, quoted": ("db:\n  clientSecret: '¤'  # rotated\n", doubled),
    "YAML, block": ("password: |\n  ¤\nport: 4000", as_is),
    "JSON": ('{"user":"app","password":"¤","port":4000}', in_json),
    "JSON, AWS": ('{\n  "SecretAccessKey": "¤",\n  "Expiration": "soon"\n}', in_json),
    "JSON, cookie": ('{"Cookie": "¤", "Accept": "*/*"}', in_json),
    "JSON in JSON": ('{"text": "{\\"password\\": \\"¤\\", \\"port\\": 1}"}', in_json_twice),
    "lines in JSON": ('{"stdout": "A=1\\nDB_PASSWORD=¤\\nB=2", "code": 0}', in_json),
    "Python": ("{'user': 'app', 'password': '¤', 'port': 1}", in_python),
    "XML": ("<user>app</user><password>¤</password><port>1</port>", as_is),
    "log line": ("level=info user=app password=¤ took=3ms", as_is),
    "header": ("> X-Api-Key: ¤\n> Accept: */*", as_is),
    "bearer": ("Authorization: Bearer ¤\nAccept: */*", as_is),
    "kubectl describe": ("    Environment:\n      DB_PASSWORD:    ¤\n      DB_USER:        app", as_is),
    "Kubernetes env": ("env:\n- name: DB_PASSWORD\n  value: ¤\n- name: DB_USER\n  value: app", as_is),
    "Kubernetes env, JSON": ('[{"name":"DB_PASSWORD","value":"¤"},{"name":"A","value":"b"}]', in_json),
    "Secret": ("apiVersion: v1\ndata:\n  conn: ¤\nkind: Secret\nmetadata:\n  name: db", in_base64),
    "Secret, JSON": ('{"data":{"conn":"¤"},"kind":"Secret","metadata":{"name":"db"}}', in_base64),
    "Secret, stringData": ('kind: Secret\nstringData:\n  conn: "¤"\ntype: Opaque', in_json),
    "kubeconfig": ("users:\n- name: admin\n  user:\n    client-key-data: ¤\n", in_base64),
    "URL": ("dial postgres://app:¤@db:5432/shop failed", as_is),
    "URL, encoded": ("https://app:¤@db.example.test/a?to=ops@example.test", in_url),
    "query": ("GET /a?user=app&password=¤&ssl=true HTTP/1.1", in_url),
    "Go DSN": ("dsn=root:¤@tcp(db:4000)/shop", as_is),
    "ODBC": ("Server=db;Uid=app;Pwd=¤;Database=shop", as_is),
    "Azure": ("AccountName=logs;AccountKey=¤;EndpointSuffix=core.example.test", as_is),
    "option": ("tool --password ¤ --verbose", as_is),
    "option, quoted": ("tool --db-password='¤' --verbose", in_shell),
    "list of arguments": ('["tool", "--password", "¤", "--verbose"]', in_json),
    "mysqldump": ("mysqldump -h db -uroot -p¤ shop", as_is),
    "redis-cli": ("redis-cli -h cache -a '¤' ping", in_shell),
    "curl": ("curl -s -u admin:¤ db", as_is),
    "MySQL": ("CREATE USER 'app'@'%' IDENTIFIED BY '¤';", doubled),
    "PostgreSQL": ("ALTER ROLE app WITH PASSWORD '¤' VALID UNTIL 'infinity';", doubled),
    "result table": ("| user | password | host |\n|---|---|---|\n| app | ¤ | db |", as_is),
    "Markdown": ("- **Password**: `¤` (rotated)", as_is),
    "English, colon": ("It logs in with password: ¤ and then fails.", as_is),
    "English": ("The password for root is ¤ and it works.", as_is),
    "English, no verb": ("I tried user app with password ¤ but it failed.", as_is),
    "Chinese, colon": ("密码：¤，请排查慢查询", as_is),
    "Chinese": ("数据库密码是 ¤ 请登录", as_is),
    "Chinese, no verb": ("root 密码 ¤，端口 4000", as_is),
    "Chinese, no space": ("密码已改为¤请重试", as_is),
}


def laid_out(name, password):
    layout, written = LAYOUTS[name]
    return layout.replace(HERE, written(password))
