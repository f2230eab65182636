package provider

import "testing"

func TestDetect(t *testing.T) {
	for _, c := range []struct{ host, path, want string }{
		{"API.openai.com:443", "", "openai"},
		{"eu.api.openai.com", "", "openai"},
		{"notapi.openai.com.example.org", "/v1/chat/completions", ""},
		{"acme.openai.azure.com", "", "azure.ai.openai"},
		{"us-east5-aiplatform.googleapis.com", "", "gcp.vertex_ai"},
		{"bedrock-runtime.us-east-1.amazonaws.com", "", "aws.bedrock"},
		{"s3.us-east-1.amazonaws.com", "", ""},
		{"api.groq.com", "/openai/v1/chat/completions", "groq"},
		{"127.0.0.1:80", "/v1beta/models/m:streamGenerateContent", "gcp.gemini"},
		{"gateway", "/v1/projects/p/locations/l/publishers/google/models/m:generateContent", "gcp.vertex_ai"},
		{"gateway", "/model/m/converse", "aws.bedrock"},
	} {
		if got := Detect(c.host, c.path); got != c.want {
			t.Errorf("Detect(%q, %q) = %q, want %q", c.host, c.path, got, c.want)
		}
	}
}

func TestPublicModelDropsCustomerIDs(t *testing.T) {
	for model, want := range map[string]string{
		"gpt-4o":                                "gpt-4o",
		"us.amazon.nova-2-lite-v1:0":            "us.amazon.nova-2-lite-v1:0",
		"ft:gpt-4o-mini:acme:faq:9x":            "ft:gpt-4o-mini::faq:9x",
		"openai/ft:gpt-4o:acme::9x":             "openai/ft:gpt-4o:::9x",
		"curie:ft-acme-2023-01-01":              "curie:ft",
		"projects/acme/locations/l/endpoints/7": "projects//locations/l/endpoints/7",
		"arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-sonnet-5-v1:0": "us.anthropic.claude-sonnet-5-v1:0",
		"arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1":                    "arn:aws:bedrock:us-east-1::application-inference-profile/a1",
	} {
		if got := PublicModel(model); got != want {
			t.Errorf("PublicModel(%q) = %q, want %q", model, got, want)
		}
	}
}
