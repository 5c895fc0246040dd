"""The least that a team's own double of GitHub has: a repository, issues, comments, labels and pull requests.

It has no /user, no GraphQL, no permissions and no paging, and it lists oldest first whatever is asked.
"""

import re
from urllib.parse import parse_qsl, urlsplit

from tests.support.github import NAME
from tests.support.servers import Reply


class MinimalGitHub:
    def __init__(self):
        self.info = {"full_name": NAME, "private": True, "default_branch": "main"}
        self.author = {"user": {"login": "robot"}}  # what it says of whoever posts with the token
        self.user_status = 404
        self.loses_answer = False  # to the next issue that is created
        self.issues, self.comments, self.pulls = [], [], []

    def add(self, posts, **fields):
        number = len(self.issues) + len(self.comments) + len(self.pulls) + 1
        posts.append({"id": number, "number": number, "state": "open", **fields})
        posts[-1]["html_url"] = f"https://git.example/{NAME}/issues/{number}"
        return posts[-1]

    def add_report(self, title, body):
        labels = [{"name": "diagnosis"}, {"name": "auto-created"}]
        return self.add(self.issues, title=title, body=body, labels=labels, user={"login": "reporter"})

    def __call__(self, request):
        address = urlsplit(request.path)
        path, query = address.path.removeprefix(f"/repos/{NAME}"), dict(parse_qsl(address.query))
        number = int(found[0]) if (found := re.search(r"\d+", path)) else None
        match request.method, re.sub(r"\d+", "N", path):
            case "GET", "" if self.info:
                return self.info
            case "GET", "/issues":
                return self.issues
            case "POST", "/issues":
                labels = [{"name": name} for name in request.json["labels"]]
                made = self.add(self.issues, **request.json | {"labels": labels}, **self.author)
                status, self.loses_answer = 502 if self.loses_answer else 201, False
                return Reply(made, status)
            case "POST", "/issues/N/labels":
                [labels] = [issue["labels"] for issue in self.issues if issue["number"] == number]
                labels += [{"name": name} for name in request.json["labels"]]
                return labels
            case "GET", "/issues/N/comments":
                return [comment for comment in self.comments if comment["on"] == number]
            case "POST", "/issues/N/comments":
                return Reply(self.add(self.comments, on=number, **request.json, **self.author), 201)
            case "PATCH", "/issues/comments/N":
                [comment] = [comment for comment in self.comments if comment["id"] == number]
                comment.update(request.json)
                return comment
            case "GET", "/pulls":
                return [pull for pull in self.pulls if query["head"].endswith(f":{pull['head']}")]
            case "POST", "/pulls":
                return Reply(self.add(self.pulls, **request.json, **self.author), 201)
        return Reply({"message": "Not here"}, self.user_status if path == "/user" else 404)
